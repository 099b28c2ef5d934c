"""Run trials and edits, on this machine's threads or on a Dask cluster.

    driver: Cluster -> one WorkerConnection per worker  <- scheduler ->  worker: WorkerService -> sandboxes

Money and task files stay with the driver, and keys stay with the workers. A worker asks for what it needs,
and the driver polls for those requests through the scheduler, so no worker needs a route to the driver.
"""
