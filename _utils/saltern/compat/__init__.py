"""Every use of a private name, a frame or a version difference of Salt, each with a probe."""
