from tests.services.web.conftest import clinic, clinic_backup, site, sqlite_clinic

__all__ = ["clinic", "clinic_backup", "site", "sqlite_clinic"]
