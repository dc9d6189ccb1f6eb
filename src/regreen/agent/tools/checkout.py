"""A local repository, read through git."""


class Checkout:
    pass
