"""The pages of competitions: the list, creating one, its overview and its settings."""
