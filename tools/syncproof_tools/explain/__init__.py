"""Answers in words: why tasks are ordered and placed as they are, what a barrier or wait is for, what a plan costs."""
