"""Where state runs and pillar compiles are made cheaper: Salt's file client, loaders and Jinja."""
