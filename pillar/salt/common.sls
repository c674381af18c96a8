# For masters and minions alike. Set here only what differs from states/salt/defaults.yaml.
# salt:
#   # A major version, or an exact one. Keep the quotes.
#   version: '3008.4'
