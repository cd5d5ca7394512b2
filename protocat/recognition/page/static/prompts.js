// Passages to read aloud. They are rich in the sounds that show on the lips, and in commands.

export const PROMPTS = [
  "My brother baked five blueberry pies before breakfast. We put two by the open window to cool, and a very proud pigeon walked off with most of one. Maybe we should move the table.",
  "Please switch on the lamp, and turn the music up. No, that is too loud. Go back one song, pause it, and show me the weather for Thursday. Thank you, that will do for now.",
  "The ferry leaves the harbour at half past four. If the fog lifts, you can watch the whole shore go by: the church, the sheep, the yellow boats, and a few boys fishing from the rocks.",
  "Count with me, slowly: zero, one, two, three, four, five, six, seven, eight, nine, ten. Now the big ones: eleven, twelve, fifteen, twenty, forty, a hundred, a thousand, a million.",
  "Who moved my warm wool jumper? I left it beneath the mirror, above the shoes. Both of my gloves have vanished too. Perhaps the puppy knows something, because he will not look at me.",
  "Open the next page and scroll down. Stop there. Zoom in, move left, move right, and choose the third picture. Copy it, save the file, and close the window. Yes, I am sure.",
  "For the soup, chop a large onion, three mushrooms and a fresh red pepper. Fry them in olive oil, pour in some broth, and let it bubble. Serve it with brown bread and plenty of cheese.",
  "We usually visit the beach in June, when the evenings are long. My mother brings a book, my father brings a map, and everybody else enjoys the view while they argue about the way home.",
  "Monday was wet, Tuesday was windy, and Wednesday was worse. By Friday the river had flowed over the footpath. On Saturday the sun came out, and on Sunday we all had to mow the grass.",
  "Call my office, and say that I will be a few minutes late. Set a timer for a quarter of an hour. Remind me to buy milk, soap and batteries. Cancel that. Help me find my phone.",
  "A shy giraffe and a cheerful baboon shared a pool at the zoo. She thought he made far too much noise, and he thought she looked down on him. They were both right, and they got on very well.",
  "Paint the wall pale green, the roof purple and the front door bright orange. Mix a bit of black with white for the fence. Wash each brush with warm water before you put it away.",
  "What would you pack for a voyage to the moon? I would choose a pillow, a jar of peach jam and a photograph of my family. How about you? Is there room for a small piano?",
  "Good morning. Wake up, and open the blinds. Make the kitchen warmer, and start the coffee. Good evening. Lock the back door, dim the lights, and wake me at seven. Good night.",
];
