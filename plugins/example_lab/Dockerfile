FROM bidsdecode
RUN --mount=type=bind,target=/lab pip install /lab
