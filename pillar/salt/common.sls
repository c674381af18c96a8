# For masters and minions alike. states/salt/defaults.yaml has every key and its default.
salt:
  # A major version, or an exact one such as '3008.4'. Keep the quotes.
  version: '3008'
