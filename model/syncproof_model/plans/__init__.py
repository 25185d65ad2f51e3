"""Lowers plans and receipts to traces, and finds the rules that they break by how they are written."""
