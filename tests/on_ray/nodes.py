"""A Ray cluster of two nodes on loopback. It prints its address, and ends when standard input closes.

A line of input kills the second node.
"""

import sys

from rubricate.run.ray.connection import LOCAL_NODE, private_ray

if __name__ == "__main__":
    from ray.cluster_utils import Cluster  # after rubricate has imported Ray

    with private_ray():
        node = LOCAL_NODE | {"num_cpus": 1, "object_store_memory": 100 << 20, "temp_dir": sys.argv[1]}
        cluster = Cluster(initialize_head=True, head_node_args=node)
        try:
            second = cluster.add_node(**node)
            print(cluster.address, flush=True)
            for _ in sys.stdin:
                cluster.remove_node(second, allow_graceful=False)
                print(flush=True)
        finally:
            cluster.shutdown()
