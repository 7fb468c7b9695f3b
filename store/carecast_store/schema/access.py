"""Tables of users, their credentials and the audit trail."""
