"""FMC documents as a user would write them, and what tests read back."""

LAB = "access_policy/Global/lab"


def policy(*rules, **fields):
    return {
        "kind": "fmc.access_policy",
        "name": "edge",
        "authoritative": True,
        "rules": list(rules),
        **fields,
    }


def rule(name, action="ALLOW", *ports, **fields):
    """A rule of a document. `wire_ports` gives the same ports for the simulator."""
    literals = [{"protocol": "tcp", "port": port} for port in ports]
    return {
        "name": name,
        "action": action,
        **({"destination_port_literals": literals} if ports else {}),
        **fields,
    }


def wire_ports(*ports):
    literals = [{"type": "PortLiteral", "protocol": "6", "port": str(port)} for port in ports]
    return {"destinationPorts": {"literals": literals}}


def codes(world, target):
    return [finding.code for finding in world.report(target).findings]


def lab(*rules, **fields):
    return {"lab.json": policy(*rules, name="lab", **fields)}
