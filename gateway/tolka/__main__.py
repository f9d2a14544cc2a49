from tolka.cli import app

app(prog_name="tolka")
