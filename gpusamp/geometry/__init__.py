"""What models are built on: graphs as arrays, plane graphs, regions and meshes."""
