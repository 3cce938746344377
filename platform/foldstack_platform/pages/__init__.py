"""What every page shares: view helpers, template tags, form rendering and error pages."""
