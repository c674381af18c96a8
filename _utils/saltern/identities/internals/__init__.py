"""Every use that the hub makes of Salt's internals, and all that differs between 3006 and 3008."""
