"""Lets Python code in one sandbox use Python code in another, with nothing but data between them.

    peer        takes turns on the pipes: requests, replies, and requests nested in those
    codec       decides how each thing crosses: as a copy (values), as a copy that is kept in step (containers), or as
                a number for which the other side makes a stand-in (classes, handles, errors, modules)
    scalars, signatures   what is copied of NumPy's numbers, and of functions
    service     carries out the other side's requests
    side        what a side permits; `guarded` is the side that has something to hide
    files, output   what else goes along with a message
    surroundings, local_changes   what stays behind, so that the other side is told
    library     the standard library, without the modules that are slow to load; `typing` too is for mypy only

The two ends run the same code. Only a guarded side's checks matter, since the other can send whatever it likes.
"""
