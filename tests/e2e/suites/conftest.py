collect_ignore = ["library"]  # A task, whose tests Proctor runs.
