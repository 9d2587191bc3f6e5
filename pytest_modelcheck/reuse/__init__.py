"""Reuse of user code's results, by a key and a witness, and of what fitted models were asked."""
