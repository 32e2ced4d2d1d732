"""Real Redis Clusters and Sentinel groups on loopback."""

import subprocess
from contextlib import ExitStack

import redis

from alsolike.store.embedded import find_program
from tests.harness import RedisServer, free_port, wait_until

SLOTS = 16384


def _subfolder(folder, name):
    (folder / name).mkdir()
    return folder / name


class Cluster(ExitStack):
    """Three shards. Its URL is a plain one that names the first."""

    def __init__(self, folder, *options):
        super().__init__()
        self._folder, self._options, self.nodes = folder, options, []
        with ExitStack() as undo:
            undo.push(self)
            for shard in range(3):
                slots = range(shard * SLOTS // 3, (shard + 1) * SLOTS // 3)
                self._add_node().client.execute_command("CLUSTER", "ADDSLOTS", *slots)
            self.url = self.nodes[0].url
            self._settle()
            undo.pop_all()

    def _add_node(self):
        folder, bus = _subfolder(self._folder, f"node-{len(self.nodes)}"), free_port()
        options = ["--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-node-timeout", 2000]
        node = self.enter_context(RedisServer(folder, *options, "--repl-diskless-sync-delay", 0, *self._options))
        node.client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", len(self.nodes) + 1)
        node.id = node.client.execute_command("CLUSTER", "MYID").decode()
        for other in self.nodes:
            other.client.execute_command("CLUSTER", "MEET", "127.0.0.1", node.port, bus)
        self.nodes.append(node)
        return node

    def _settle(self):
        def settled(node):
            known = node.client.execute_command("CLUSTER", "NODES").decode()
            state = node.client.execute_command("CLUSTER", "INFO")
            return b"cluster_state:ok" in state and all(other.id in known for other in self.nodes)

        wait_until(lambda: all(map(settled, self.nodes)), 60)

    def add_replica(self, primary):
        replica = self._add_node()
        self._settle()
        replica.client.execute_command("CLUSTER", "REPLICATE", primary.id)
        wait_until(lambda: replica.client.info("replication")["master_link_status"] == "up", 60)
        for node in self.nodes:
            wait_until(lambda node=node: node.client.execute_command("CLUSTER", "REPLICAS", primary.id), 60)
        return replica


class SentinelGroup(ExitStack):
    """A primary, its replica and one Sentinel. The URL first names a Sentinel that is down."""

    def __init__(self, folder):
        super().__init__()
        with ExitStack() as undo:
            undo.push(self)
            quick = ("--repl-diskless-sync-delay", 0)
            self.primary = self.enter_context(RedisServer(_subfolder(folder, "primary"), *quick))
            replicating = ("--replicaof", "127.0.0.1", self.primary.port)
            self.replica = self.enter_context(RedisServer(_subfolder(folder, "replica"), *quick, *replicating))
            wait_until(lambda: self.replica.client.info("replication")["master_link_status"] == "up", 60)
            self._start_sentinel(folder)
            undo.pop_all()

    def _start_sentinel(self, folder):
        self.port, stopped = free_port(), RedisServer(_subfolder(folder, "stopped"))
        stopped.kill()
        (folder / "sentinel.conf").write_text(
            f"port {self.port}\nbind 127.0.0.1\ndir {folder}\nrequirepass watch\n"
            f"sentinel monitor main 127.0.0.1 {self.primary.port} 1\nsentinel down-after-milliseconds main 2000\n"
        )
        process = subprocess.Popen([find_program(), folder / "sentinel.conf", "--sentinel"], stdout=subprocess.DEVNULL)
        self.callback(process.wait)
        self.callback(process.kill)
        self.sentinel = self.enter_context(redis.Redis.from_url(f"redis://:watch@127.0.0.1:{self.port}"))
        wait_until(lambda: [one for one in self.sentinel.sentinel_slaves("main") if one["master-link-status"] == "ok"])
        self.url = f"redis+sentinel://127.0.0.1:{stopped.port},127.0.0.1:{self.port}/main/2?sentinel_password=watch"
