"""One try at one frame, in which every packet ends accepted or discarded."""
