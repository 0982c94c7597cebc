from fusewise.cli import main

main()
