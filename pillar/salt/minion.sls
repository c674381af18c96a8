# salt:
#   minion:
#     # Any minion option.
#     config:
#       master: [salt1.example.org, salt2.example.org]

# Salt reads a minion's schedule straight from pillar.
# schedule:
#   highstate: {function: state.apply, hours: 1, splay: 600}
