"""Salt's own compilers of pillar and top files, run for many minions and watched as they work."""
