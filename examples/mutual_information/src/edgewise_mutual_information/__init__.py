from edgewise.plugin import hookimpl


@hookimpl
def edgewise_scorers() -> dict[str, str]:
    return {"mutual-information": "edgewise_mutual_information.scorer:MutualInformation"}
