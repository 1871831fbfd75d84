"""Binary formats that several back ends and the audit read."""
