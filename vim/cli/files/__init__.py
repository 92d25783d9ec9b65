"""Tables as people save them: reading them into typed columns, and writing results out."""
