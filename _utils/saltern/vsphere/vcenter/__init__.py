"""What a vCenter keeps for all its objects: tags, attributes, access, licences, policies."""
