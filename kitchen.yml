# `bundle exec kitchen test` converges a master and a minion on each platform: see docs/testing.md.
driver:
  name: docker
  privileged: true
  run_command: /lib/systemd/systemd

provisioner:
  name: salt_solo
  require_chef: false
  # Our own bootstrap installs Salt, in each suite's pre_salt_command.
  salt_install: false
  is_file_root: true
  salt_copy_filter: [.build, .git, .kitchen, .sandbox, .venv, .venv-3006, __pycache__, test,
                     .hypothesis, .mypy_cache, .ruff_cache]
  # A master deploys commits, so the uploaded files become a repository in /srv/salt.
  prepare_salt_environment: |
    sudo mkdir -p /srv/salt && sudo cp -R /tmp/kitchen/srv/salt/. /srv/salt &&
    sudo git -C /srv/salt init --quiet && sudo git -C /srv/salt add --all &&
    sudo git -C /srv/salt -c user.name=Kitchen -c user.email=kitchen@localhost \
      commit --quiet --allow-empty --message Converge
  # Kitchen's highstate then runs with the machine's own config, on states/top.sls.
  salt_minion_extra_config:
    root_dir: /
    conf_file: /etc/salt/minion
    include: /etc/salt/minion.d/*.conf
    file_roots: {base: [/srv/salt/states]}
    pillar_roots: {base: [/srv/salt/pillar]}

verifier:
  name: shell
  command: >-
    .venv/bin/python -m pytest "test/host/test_$KITCHEN_SUITE.py" --sudo
    --hosts="ssh://$KITCHEN_USERNAME@$KITCHEN_HOSTNAME:$KITCHEN_PORT"
    --ssh-identity-file="$KITCHEN_SSH_KEY"
    --ssh-extra-args="-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"

platforms:
<% { "debian-12" => "debian:12", "ubuntu-22.04" => "ubuntu:22.04", "ubuntu-24.04" => "ubuntu:24.04" }.each do |name, image| %>
  - name: <%= name %>
    driver:
      image: <%= image %>
      provision_command: apt-get install -y dbus git systemd && systemctl enable ssh
<% end %>
<% %w[8 9].each do |release| %>
  - name: rockylinux-<%= release %>
    driver:
      image: rockylinux/rockylinux:<%= release %>
      platform: rockylinux
      provision_command: dnf install -y findutils git systemd && systemctl enable sshd
<% end %>

suites:
<% { "master" => "--id salt", "minion" => "--masterless" }.each do |role, flags| %>
  - name: <%= role %>
    provisioner:
      pre_salt_command: >-
        sudo bash /srv/salt/bin/saltern bootstrap <%= role %> <%= flags %>
        <%= ENV["SALTERN_BOOTSTRAP_FLAGS"] %>
<% end %>
