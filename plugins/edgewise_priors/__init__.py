"""Edge priors: what databases know, updated by what the data show."""

from edgewise.plugin import hookimpl


@hookimpl
def edgewise_scorers() -> dict[str, str]:
    return {
        "correlation-evidence": "edgewise_priors.correlation_evidence:CorrelationEvidence",
        "prior": "edgewise_priors.prior:Prior",
    }
