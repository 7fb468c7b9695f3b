from carecast_store import audit


def found(connection, **wanted):
    return [entry["id"] for entry in audit.search(connection, **wanted)]


def write_trail(connection):
    audit.record_patients(connection, "nia", "patient.list", ["p", "q", "p"], "alerts")
    audit.record_patients(connection, "ray", "patient.view", ["p"], "scores")
    audit.record(connection, "nia", "sign_out")


def test_the_trail_is_searched_newest_first(service):
    with service.database.write() as connection:
        write_trail(connection)
        (third,) = audit.search(connection, actor="ray")

        assert found(connection, patient_id="p") == [3, 1]
        assert found(connection, actor="nia", action="patient.list") == [2, 1]
        assert found(connection, since=third["time"]) == [4, 3]
        assert found(connection, until=third["time"], limit=2) == [3, 2]
        assert found(connection, before=2) == [1]


def test_forgetting_a_patient_keeps_the_entries(service):
    with service.database.write() as connection:
        write_trail(connection)

        audit.forget_patient(connection, "p")

        assert [entry["patient_id"] for entry in audit.search(connection)] == [
            None,
            None,
            "q",
            None,
        ]
