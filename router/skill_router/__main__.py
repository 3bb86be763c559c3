from skill_router.cli import main

main()
