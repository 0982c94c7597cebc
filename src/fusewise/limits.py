"""Every cap on the size of users' input. Input past a cap is refused, quickly and with a message that gives it.

This module imports nothing, so any other may use it.
"""

# Tables
MAX_CELL = 50_000_000  # characters in a CSV cell: room for a file in base64, yet an unclosed quote cannot fill memory
MAX_CLASSES = 10_000  # distinct labels: memory grows with rows x classes, and more suggests a column of ids
MAX_FIELDS = 2000  # distinct keys in one column of objects: each becomes a column, and more suggests keys that are ids
MAX_NESTING = 16  # levels of objects within objects that become columns; a deeper object stays one cell
MAX_CHARACTERS = 1_000_000  # in one text, all of which is tokenised
MAX_TURNS = 1024  # rows in one dialogue: attention's memory grows with the square of its length

# Pictures, sound and video. A small compressed file can decode to gigabytes.
MAX_ITEMS = 256  # pictures, sounds or clips in one cell, each of which is encoded
MAX_PIXELS = 120_000_000  # in one picture: room for a camera of 108 megapixels
MAX_FRAME_PIXELS = 40_000_000  # in one frame of video: 8K has 33 million
MAX_HOURS = 6  # of one sound or video, which bounds the time to decode it
MAX_FRAMES = MAX_HOURS * 3600 * 120  # in one video, whatever length it declares: MAX_HOURS at 120 frames a second
MIN_SAMPLE_RATE = 1_000  # hertz: resampling from a lower rate would multiply a sound's size
MAX_SAMPLE_RATE = 768_000  # hertz: the highest rate of audio hardware
MAX_CHANNELS = 64  # in an array of sound: one that is longer on both axes is taken for something else

# Series
MAX_SERIES_VALUES = 5_000_000  # in one series: its channels times its steps
MAX_SERIES_BYTES = 64 * 2**20  # in the file of one series
MAX_SERIES_CHANNELS = 512  # in a series: one for each kernel, and more suggests that time is on the wrong axis

# Commands and the server
MAX_SEEDS = 1000  # in one comparison, which fits every method once for each seed
MAX_REASONS = 100  # for one row of `predict`, which writes three columns for each
MAX_REQUEST_ROWS = 10_000  # in one request, so that one client cannot hold up the others for long
MAX_REQUEST_PROBABILITIES = 1_000_000  # in one answer: its rows times the model's classes or tags
MAX_REQUEST_REASON_ROWS = 16  # in one request for reasons, which cost several predictions a row
MAX_REQUEST_REASONS = 10  # for each of those rows
MAX_REQUEST_MEGABYTES = 64  # in one request, which is held in memory; `serve --max-mb` changes it
MAX_REQUEST_BYTES = MAX_REQUEST_MEGABYTES * 2**20
MAX_HELD_REQUESTS = 16  # of that largest size, or as many bytes of smaller ones, that the server holds at once

# The work in one request, which `serve --budget` multiplies. Its bytes say little about that.
MAX_REQUEST_TOKENS = 4_000_000  # 10,000 rows of 300 words
MAX_REQUEST_PICTURES = 20_000  # with the frames that are taken from clips: 10,000 rows of two, or 2,500 clips
MAX_REQUEST_PIXELS = 4_000_000_000  # 330 photos of 12 megapixels, or 110 pages scanned at 600 dpi
MAX_REQUEST_VIDEO_PIXELS = 100_000_000_000  # that are decoded to reach those frames: 26 minutes of 1080p at 30 a second
MAX_REQUEST_SOUND_SECONDS = 2 * MAX_HOURS * 3600  # two of the longest sounds
MAX_REQUEST_FILES = 50_000  # 10,000 rows of five
MAX_REQUEST_VALUES = 20_000_000  # 10,000 rows of 2,000 features, steps or classes
MAX_REQUEST_CONTAINERS = 2_000_000  # lists and objects in JSON, each of which takes 20 times its bytes in memory
