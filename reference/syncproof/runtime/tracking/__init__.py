"""Following a plan's packets in order, to know each range's layout and owner and to hand it to the next graph."""
