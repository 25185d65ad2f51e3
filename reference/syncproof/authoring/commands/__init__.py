"""What a task's callback can record, and the transfers that the library records itself."""
