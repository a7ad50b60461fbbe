"""Running a job: its key, its request, its GPUs and its environment."""
