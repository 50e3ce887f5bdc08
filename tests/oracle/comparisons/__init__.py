"""What symconv says of a case, beside what brute force finds. Each comparison yields (kind of fault, detail)."""
