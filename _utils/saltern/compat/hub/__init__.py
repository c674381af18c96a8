"""What the identity hub needs of Salt's internals."""

NO_HUB = "the identity hub will not start"
