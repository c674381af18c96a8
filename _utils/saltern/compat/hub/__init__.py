"""What the identity hub needs of Salt's internals."""
