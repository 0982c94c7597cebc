"""The functions as `fusewise.fusion` exports them: each checks its arguments, then calls its formula.

The formulas call each other unchecked, so a call is checked once. The default method's gate also calls them directly.
"""
