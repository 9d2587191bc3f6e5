"""Lays charts out as numbers and plain text. The templates alone write markup, and escape it."""
