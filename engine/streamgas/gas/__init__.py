"""The Growing Neural Gas: its graph, its winner searches and its learning loop."""
