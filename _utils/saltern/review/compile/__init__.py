"""Each minion's pillar and top file, compiled by Salt's own code in worker processes."""
