Pending.
