"""The one form that both engines read. Plans, receipts and call streams each lower to it."""
