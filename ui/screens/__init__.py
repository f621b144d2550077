"""The workbench's screens: HTML made on the server and fetched directly, without the delay of Gradio's queue."""
