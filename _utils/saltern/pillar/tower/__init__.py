"""Salt Tower: a top file with matchers, whose data files see and extend the data so far."""
