<TACtaskdata year="2009"><topic id="D0901A"><title>Rain</title><docsetA><doc id="APW19990306.0001"/></docsetA></topic></TACtaskdata>
