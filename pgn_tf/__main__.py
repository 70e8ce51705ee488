from pgn_tf.cli import main

main()
