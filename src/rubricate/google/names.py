"""Google's names for things, which its client and its server both take."""

PROPERTY_RUBRICS = (None, "PROPERTY", "RUBRIC_CONTENT_TYPE_UNSPECIFIED")  # the values of `rubric_content_type`


def model_id(name: str) -> str:
    """Without the path of a resource name such as projects/P/locations/L/publishers/google/models/M."""
    return name.rpartition("models/")[2]
