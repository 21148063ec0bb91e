"""The exact, frozen statement of an auditing problem."""
