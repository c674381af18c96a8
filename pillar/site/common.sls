site:
  domain: example.org
  # A reference is resolved after all layers are merged, so it follows any override of `domain`.
  mail: admin@${site:domain}
