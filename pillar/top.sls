{#- The master's own minion. `salt.master` records its id; before that, a masterless run is it. #}
{%- set master = opts.get('saltern.master_minion', opts.id if opts.__role == 'minion' else 'salt') %}
{{ saltenv | json }}:
  # Not '*', which would also match proxies and every vSphere object.
  'not G@kernel:proxy':
    - salt.common
    - salt.minion
  {{ master | json }}:
    - match: list
    - salt.master
