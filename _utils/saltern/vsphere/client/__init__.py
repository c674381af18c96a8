"""The connection to a vCenter: its settings, HTTPS, SOAP and the session."""
