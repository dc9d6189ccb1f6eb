rules:
  unpinned-uses:
    config:
      policies:
        # GitHub's own actions are pinned by tag: no SHA has been checked against their repositories.
        actions/*: ref-pin
        # A placeholder for the reader's own copy.
        OWNER/regreen: ref-pin
        "*": hash-pin
