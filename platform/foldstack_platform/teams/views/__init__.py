"""The pages about people: joining, one's own team, and all teams."""
