"""The functions as `fusewise.fusion` exports them: each checks its arguments, then calls its formula.

The formulas call each other unchecked, so a call is checked once. The methods call them directly too, since a check
at each step of training would take time and wait for a GPU.
"""
